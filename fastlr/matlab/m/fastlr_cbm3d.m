function [PSNR, yRGB_est] = fastlr_cbm3d(varargin)
%FASTLR_CBM3D Not CBM3D: fastlr's method, with the legacy CBM3D's arguments and units.
%   [PSNR, YRGB_EST] = FASTLR_CBM3D(YRGB, ZRGB, SIGMA, PROFILE, PRINT_TO_SCREEN,
%   COLORSPACE) is FASTLR_BM3D for a colour image. SIGMA is required, and
%   COLORSPACE is 'opp' (default) or 'yCbCr'.

[PSNR, yRGB_est] = bridge('fastlr_cbm3d', varargin{:});
end
