"""The least that makes a CZI, LIF or DNG file, written from the formats' layouts."""

import struct

import numpy as np
import tifffile

BLACK, WHITE = 256, 4095


def write_czi(path, tiles):
    """`tiles` are pairs of a place, such as {"C": 1, "X": 32}, and a uint16 plane."""

    def segment(name, body):
        return struct.pack("<16sqq", name, len(body), len(body)) + body

    body, entries = b"", []
    for place, plane in tiles:
        sizes = dict.fromkeys(place, 1) | {"Y": plane.shape[0], "X": plane.shape[1]}
        names = [name for name in "XYZCTSM" if name in sizes]
        entry = struct.pack("<2siqiiBB4si", b"DV", 1, 544 + len(body), 0, 0, 0, 0, b"", len(names))
        for name in names:
            size = sizes[name]
            entry += struct.pack("<4siifi", name.encode(), place.get(name, 0), size, 0, size)
        head = (struct.pack("<iiq", 0, 0, plane.nbytes) + entry).ljust(256, b"\0")
        body += segment(b"ZISRAWSUBBLOCK", head + plane.tobytes())
        entries.append(entry)
    xml = (
        b'<ImageDocument><Metadata><Scaling><Items><Distance Id="X"><Value>2e-7</Value></Distance>'
        b'</Items></Scaling><Information><Image><Dimensions><Channels><Channel Name="DAPI"/>'
        b'<Channel Name="GFP"/></Channels></Dimensions></Image></Information></Metadata>'
        b"</ImageDocument>"
    )
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml)
    listing = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    places = 544 + len(body) + len(metadata), 544 + len(body)
    header = struct.pack("<4i32xiqqiq", 1, 0, 0, 0, 0, *places, 0, 0).ljust(512, b"\0")
    path.write_bytes(segment(b"ZISRAWFILE", header) + body + metadata + listing)


def write_lif(path, stack):
    """`stack` is uint16 ZCYX, with a step of 0.2 µm along each axis."""
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" LUTName="{name}" '
        f'NameOfMeasuredQuantity="" Min="0" Max="65535" Unit="" IsLUTInverted="0" BitInc="0" '
        f'BytesInc="{number * stack.strides[1]}"/>'
        for number, name in enumerate(["Green", "Red"])
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{code}" NumberOfElements="{stack.shape[axis]}" Origin="0" '
        f'Length="{2e-7 * (stack.shape[axis] - 1)}" Unit="m" BytesInc="{stack.strides[axis]}" '
        'BitInc="0"/>'
        for code, axis in [(1, 3), (2, 2), (3, 0)]
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Children><Element Name="a">'
        f"<Data><Image><ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}"
        f'</Dimensions></ImageDescription></Image></Data><Memory Size="{stack.nbytes}" '
        'MemoryBlockID="m"/></Element></Children></Element></LMSDataContainerHeader>'
    )
    head = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 16, 0x2A, stack.nbytes, 0x2A, 1) + "m".encode("utf-16-le")
    path.write_bytes(head + block + stack.tobytes())


def write_dng(path, light, photons=None, neutral=(1, 1, 1)):
    """An RGGB exposure of linear `light` on 0..1, where white is so many `photons`, or exact.

    `neutral` is what each filter passes of white light, which the white balance undoes.
    """
    rows, columns = np.indices(light.shape[:2])
    mosaic = (light * neutral)[rows, columns, rows % 2 + columns % 2]
    if photons:
        rng = np.random.default_rng(0)
        mosaic = rng.normal(rng.poisson(photons * mosaic), 2) / photons
    to_camera = np.array(
        [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.204, 1.057]]
    )
    matrix = [part for value in to_camera.flat for part in (round(1e4 * value), 10_000)]
    tags = [
        (271, "s", 0, "Test"), (272, "s", 0, "Camera"), (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)), (50706, "B", 4, (1, 4, 0, 0)), (50714, "H", 1, BLACK),
        (50717, "H", 1, WHITE), (50721, "2i", 9, matrix),
        (50728, "2I", 3, [part for value in neutral for part in (round(100 * value), 100)]),
    ]  # fmt: skip
    counts = np.rint(BLACK + (WHITE - BLACK) * mosaic).clip(0, WHITE).astype(np.uint16)
    tifffile.imwrite(path, counts, photometric="cfa", extratags=tags, metadata=None)
