"""MATLAB prototypes' functions, with their names, arguments and units, for ported scripts.

The first two axes of an array are the image, and indices start at 1. Arguments may be what
`scipy.io.loadmat` returns. Functions with several results take ``nargout``, as in MATLAB's engine.
The .m files in the folder that ``fastlr matlab-path`` prints call these same functions.
"""

from fastlr.matlab.bm3d import fastlr_bm3d, fastlr_cbm3d
from fastlr.matlab.classes import im2double, im2uint8, uint8
from fastlr.matlab.completion import BiGAMP_Lite, BiGAMPProblem, EMBiGAMP_MC
from fastlr.matlab.denoising import fastlr_denoise
from fastlr.matlab.gamp_options import BiGAMPOpt
from fastlr.matlab.metrics import csnr, psnr, ssim
from fastlr.matlab.noise import imnoise
from fastlr.matlab.osc import osc_denoise, osc_train
from fastlr.matlab.prototypes import ParSet, WNNM_DeNoising, adpmedian, lrmc_bigamp
from fastlr.matlab.values import Struct

__all__ = [
    "BiGAMPOpt",
    "BiGAMPProblem",
    "BiGAMP_Lite",
    "EMBiGAMP_MC",
    "ParSet",
    "Struct",
    "WNNM_DeNoising",
    "adpmedian",
    "csnr",
    "fastlr_bm3d",
    "fastlr_cbm3d",
    "fastlr_denoise",
    "im2double",
    "im2uint8",
    "imnoise",
    "lrmc_bigamp",
    "osc_denoise",
    "osc_train",
    "psnr",
    "ssim",
    "uint8",
]
