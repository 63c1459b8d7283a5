function [PSNR, y_est] = BM3D(varargin)
%BM3D Not BM3D: this runs fastlr's method. Do not publish its results as BM3D's.
%   [PSNR, Y_EST] = BM3D(Y, Z, SIGMA, PROFILE, PRINT_TO_SCREEN) is FASTLR_BM3D,
%   whose help gives the arguments.

[PSNR, y_est] = fastlr_bm3d(varargin{:});
end
