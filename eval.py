"""Scores a run or a file of detections: python eval.py --workdir=runs/voc"""

import sys

from detector.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
