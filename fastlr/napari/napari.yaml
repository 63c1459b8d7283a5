name: fastlr-denoise
display_name: fastlr
categories: ["Image Processing"]
contributions:
  commands:
    - id: fastlr-denoise.widget
      title: Denoise an image layer
      python_name: fastlr.napari.widget:DenoiseWidget
  widgets:
    - command: fastlr-denoise.widget
      display_name: Denoise
