function remove_folder(folder)
%REMOVE_FOLDER Remove a folder and its files, if it is there.

if is_octave()
    confirm_recursive_rmdir(false, 'local');
end
[~] = rmdir(folder, 's');
end
