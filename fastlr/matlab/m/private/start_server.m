function server = start_server(name, previous)
%START_SERVER Start the Python process that BRIDGE calls, in place of PREVIOUS.
%   Paths reach the shell only as the values of environment variables, so that
%   no text becomes a command.

if ~isempty(previous) && previous.owner == process_id()
    remove_folder(previous.folder);  % which ends its process
end
server.owner = process_id();
server.choice = getenv('FASTLR_PYTHON');
server.python = find_python();
server.folder = tempname(tempdir);
variables = {
    'FASTLR_CALL_FOLDER', server.folder
    'FASTLR_CALL_PYTHON', server.python
    'FASTLR_CALL_SCRIPT', fullfile(fileparts(mfilename('fullpath')), 'start.py')};
if ispc
    command = '@"%FASTLR_CALL_PYTHON%" "%FASTLR_CALL_SCRIPT%"';  % cmd strips a leading quote
else
    command = '"$FASTLR_CALL_PYTHON" "$FASTLR_CALL_SCRIPT"';
end
if isunix && ~is_octave()
    variables(end + 1, :) = {'LD_LIBRARY_PATH', libraries_outside_matlab()};
end
before = [variables(:, 1), cellfun(@getenv, variables(:, 1), 'UniformOutput', false)];
restoring = onCleanup(@() set_variables(before)); %#ok<NASGU>
set_variables(variables);

status = system(sprintf('%s start %d', command, server.owner));
if status ~= 0
    error('fastlr:python', ['%s: %s was interrupted or failed (status %d). If fastlr is ' ...
        'installed for another Python, run "fastlr matlab-path" there, or call ' ...
        'setenv(''FASTLR_PYTHON'', FILE).'], name, server.python, status);
end
server.pid = str2double(fileread([server.folder filesep 'pid']));
server.seen = tic;
end

function libraries = libraries_outside_matlab()
% MATLAB's own C++ library is often too old for NumPy and Numba.
folders = strsplit(getenv('LD_LIBRARY_PATH'), pathsep);
libraries = strjoin(folders(~strncmp(folders, matlabroot, numel(matlabroot))), pathsep);
end

function set_variables(variables)
for k = 1:size(variables, 1)
    if isempty(variables{k, 2}) && exist('unsetenv') %#ok<EXIST> MATLAB has it since R2022b
        unsetenv(variables{k, 1});
    else
        setenv(variables{k, :});
    end
end
end
