function pid = process_id()
if is_octave()
    pid = getpid();
else
    pid = feature('getpid');
end
end
