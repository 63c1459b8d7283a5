function varargout = bridge(name, varargin)
%BRIDGE Call the function NAME of the Python module fastlr.matlab.
%   One Python process answers all calls. Each is a folder inside a private
%   one, and the module fastlr.matlab.server describes the files in it.

persistent server calls
if isempty(calls)
    mlock();  % the process outlasts "clear all"
    calls = 0;
end

for is_last_try = [false true]
    if ~is_usable(server)
        server = start_server(name, server);
    end
    calls = calls + 1;
    folder = [server.folder filesep sprintf('%d', calls)];
    tidying = onCleanup(@() remove_folder(folder)); %#ok<NASGU> this also stops the work on Ctrl-C
    send(folder, name, max(nargout, 1), varargin);
    if wait_for(folder, server)
        break
    end
    was_begun = ~is_file([folder filesep 'request.mat']);
    python = server.python;
    remove_folder(server.folder);
    server = [];
    if was_begun || is_last_try
        error('fastlr:python', ['%s: %s ended during the call, perhaps for lack of memory. ' ...
            'The next call starts it again.'], name, python);
    end
end
server.seen = tic;

reply = load([folder filesep 'reply.mat']);
for k = 1:numel(reply.warnings)
    warning('fastlr:warning', '%s: %s', name, native2unicode(reply.warnings{k}, 'UTF-8'));
end
if ~isempty(reply.kind)
    error(['fastlr:' reply.kind], '%s: %s', name, native2unicode(reply.failure, 'UTF-8'));
end
varargout = unpacked(reply.outputs, folder);
end

function answer = is_usable(server)
answer = ~isempty(server) && server.owner == process_id() ...
    && strcmp(server.choice, getenv('FASTLR_PYTHON')) && is_file([server.folder filesep 'pid']) ...
    && (toc(server.seen) < 1 || is_running(server.pid));
end

function send(folder, name, count, inputs)
mkdir(folder);
request = packed(struct('name', name, 'count', count, 'directory', pwd, 'inputs', {inputs}), folder);
save([folder filesep 'request.mat'], '-v6', '-struct', 'request');
fclose(fopen([folder filesep 'wanted'], 'w'));
end

function is_answered = wait_for(folder, server)
% Show what Python prints, until it has answered or ended.
[started, checked, shown] = deal(tic, tic, 0);
while true
    has_ended = false;
    if toc(checked) > 0.5  % asking is slow on some systems
        [has_ended, checked] = deal(~is_running(server.pid), tic);
    end
    is_answered = is_file([folder filesep 'done']);
    shown = show_output([folder filesep 'output'], shown);
    if is_answered || has_ended
        return
    end
    pause(min(0.001 + toc(started) / 100, 0.02));
end
end

function shown = show_output(path, shown)
file = fopen(path);
if file >= 0
    fseek(file, shown, 'bof');
    bytes = fread(file, [1 Inf], '*uint8');
    fclose(file);
    if ~isempty(bytes)
        fprintf('%s', native2unicode(bytes, 'UTF-8'));
        shown = shown + numel(bytes);
    end
end
end

function answer = is_running(pid)
if ispc
    [~, tasks] = system(sprintf('tasklist /NH /FO CSV /FI "PID eq %d"', pid));
    answer = ~isempty(strfind(tasks, sprintf('"%d"', pid))); %#ok<STREMP>
elseif is_file('/proc/self/environ')
    file = fopen(sprintf('/proc/%d/cmdline', pid));  % empty once the process has ended
    answer = file >= 0 && ~isempty(fread(file, 1));
    if file >= 0
        fclose(file);
    end
else
    answer = system(sprintf('kill -0 %d 2>/dev/null', pid)) == 0;
end
end

function answer = is_file(path)
file = fopen(path);
answer = file >= 0;
if answer
    fclose(file);
end
end
