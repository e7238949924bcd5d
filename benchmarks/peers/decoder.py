"""The limit for large photos: decoding them in full, and nothing else."""

from pathlib import Path

import cv2
import simplejpeg
from serving import serve

LIBRARIES = {"opencv": cv2.imread, "simplejpeg": lambda path: simplejpeg.decode_jpeg(Path(path).read_bytes(), "BGR")}

serve(lambda photos, library: ({"shape": LIBRARIES[library](path).shape} for path in photos))
