function [PSNR, yRGB_est] = CBM3D(varargin)
%CBM3D Not CBM3D: this runs fastlr's method. Do not publish its results as BM3D's.
%   [PSNR, YRGB_EST] = CBM3D(YRGB, ZRGB, SIGMA, PROFILE, PRINT_TO_SCREEN,
%   COLORSPACE) is FASTLR_CBM3D, whose help gives the arguments.

[PSNR, yRGB_est] = fastlr_cbm3d(varargin{:});
end
