function value = unpacked(value, folder)
%UNPACKED The value with the large arrays that Python wrote to files in FOLDER.

if iscell(value)
    value = cellfun(@(item) unpacked(item, folder), value, 'UniformOutput', false);
elseif isstruct(value) && isfield(value, 'fastlr_file')
    stored = load([folder filesep value.fastlr_file], '-mat');
    value = stored.array;
elseif isstruct(value) && isscalar(value)
    value = structfun(@(item) unpacked(item, folder), value, 'UniformOutput', false);
end
end
