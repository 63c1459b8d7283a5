function varargout = fastlr_denoise(varargin)
%FASTLR_DENOISE Remove Gaussian and impulse noise from an image or a stack.
%   J = FASTLR_DENOISE(I) estimates the noise and removes it. J has the size,
%   class and units of I. A third axis of 3 is colour; any other below 16 holds
%   separate images; longer and further axes are frames with the same noise.
%
%   J = FASTLR_DENOISE(I, SIGMA, ...) is short for (I, 'Sigma', SIGMA, ...).
%
%   [J, NOISE] = FASTLR_DENOISE(I, 'Name', VALUE, ...) also says what it found.
%     Sigma        standard deviation in the units of I, one for each channel,
%                  a map of the size of I or of one plane, or the NOISE of another call
%     Method       'osc', 'bigamp', 'wnnm', 'nnm', 'admm' or 'mc-bigamp'
%     Preset       'balanced', 'fast', 'best' or 'paper'
%     Impulses     'auto', true or false
%     Mask         true on bad pixels, which are filled in
%     Strength     multiplies the noise; above 1 smooths more
%     Grain        share of the removed noise to put back, from 0 to 1
%     ChannelAxis  3 or more; 0 makes every plane a frame
%     JointAxis    the axis whose neighbouring frames are denoised together:
%                  'auto', 3 or more, or 0 for each frame alone
%     Class        of J; 'double' and 'single' leave it unrounded
%     Workers      number of threads
%     Progress     true shows a progress bar
%     Model        a file from "fastlr train", or a struct from osc_train
%     Config       a struct with any parameters of the method

[varargout{1:max(nargout, 1)}] = bridge('fastlr_denoise', varargin{:});
end
