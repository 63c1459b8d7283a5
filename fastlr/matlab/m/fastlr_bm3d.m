function [PSNR, y_est] = fastlr_bm3d(varargin)
%FASTLR_BM3D Not BM3D: fastlr's method, with the legacy BM3D's arguments and units.
%   [PSNR, Y_EST] = FASTLR_BM3D(Y, Z, SIGMA, PROFILE, PRINT_TO_SCREEN) denoises
%   the grey image Z. Y is the clean image, or 1; then PSNR is 0 and nothing is
%   printed. Either is divided by 255 if it has a value above 10. SIGMA is
%   always on 0..255 (default 25), and Y_EST is always on 0..1. PROFILE 'lc'
%   runs the preset 'fast', 'high' runs 'best', and 'np' (default), 'vn' and
%   'vn_old' run 'balanced'.

[PSNR, y_est] = bridge('fastlr_bm3d', varargin{:});
end
