"""The napari plugin: ``pip install "fastlr-denoise[napari]"``, then Plugins > Denoise (fastlr).

napari finds the widget, `fastlr.napari.widget.DenoiseWidget`, through napari.yaml.
"""
