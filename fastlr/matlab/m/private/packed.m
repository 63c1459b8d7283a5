function value = packed(value, folder)
%PACKED The value in types that a MAT file holds and SciPy reads.
%   A large array goes to a file of its own in FOLDER, which the value names.

if ischar(value) || isstring(value)
    text = char(value);  % as bytes, since SciPy misreads Octave's accented letters
    value = struct('fastlr_text', unicode2native(reshape(text, 1, []), 'UTF-8'));
elseif isa(value, 'function_handle')
    value = packed(func2str(value), folder);
elseif iscell(value)
    value = cellfun(@(item) packed(item, folder), value, 'UniformOutput', false);
elseif isscalar(value) && (isstruct(value) || isobject(value))
    names = fieldnames(value);
    copy = struct();
    for k = 1:numel(names)
        copy.(names{k}) = packed(value.(names{k}), folder);
    end
    value = copy;
elseif isnumeric(value) && ~isreal(value)
    error('fastlr:TypeError', 'complex values are not supported: pass abs(x), or its parts apart');
elseif isnumeric(value) || islogical(value)
    value = full(value);
    if numel(value) >= 1024
        value = written(value, folder);
    end
end
end

function description = written(array, folder)
held = whos('array');
if held.bytes > 2^31 - 2^12
    error('fastlr:ValueError', 'an array is over 2 GB: pass fewer frames at a time');
end
[~, name] = fileparts(tempname(folder));
save([folder filesep name '.array'], '-v6', 'array');  % three times as fast as Octave's fwrite
description = struct('fastlr_file', [name '.array'], 'class', class(array));
end
