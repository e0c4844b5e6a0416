"""Types of options, for argparse."""

import argparse


def file_name(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("the file's name is empty")
    return text
