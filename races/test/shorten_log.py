"""Makes a log fit to be committed: its stacks are cut short, and its paths name no folder of the recording machine."""

import argparse
import json
import re
from pathlib import Path

FRAMES_WITHOUT_LINES = 3
# What remains still tells the user's frames from those of libraries.
PREFIX = re.compile(
    r"^.*/(?=races/(test|examples)/|python/tests/)|^.*(?=/site-packages/|/lib/python3|/cuda[-.\d]*/(include|targets)/|/tmpxft_)"
)


def shorten_frame(frame):
    if "module" in frame:
        frame["module"] = Path(frame["module"]).name
    if "file" in frame:
        frame["file"] = PREFIX.sub("", frame["file"], count=1)
    return frame


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path, metavar="LOG", help="the files to rewrite in place")
    for log in parser.parse_args().logs:
        records = [json.loads(line) for line in log.read_text().splitlines()]
        for record in records:
            if record.get("type") == "source":
                shorten_frame(record)
            elif "frames" in record:
                frames = enumerate(record["frames"])
                kept = [frame for index, frame in frames if index < FRAMES_WITHOUT_LINES or "line" in frame]
                record["frames"] = [shorten_frame(frame) for frame in kept]
        log.write_text("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))


if __name__ == "__main__":
    main()
