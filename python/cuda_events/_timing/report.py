"""``cuda-events report``: picks the cases, and hands them to a writer."""

import argparse
import os

from .._command.outputs import refuse_overwriting
from .._command.status import CommandError
from . import csv_export, google_benchmark, printing, repeats, report_tables, result_file
from .summaries import summarise


def run(options: argparse.Namespace) -> int:
    refuse_overwriting([("--plot", options.plot)], [("FILE", file) for file in options.files], [])
    names = {os.path.realpath(file): file for file in options.files}.values()
    files = {file: repeats.numbered(result_file.load(file)) for file in names}
    summaries = [each for each in summarise(files) if all(text in " ".join(each.words()) for text in options.filter)]
    if not summaries:
        raise CommandError(f"no case of {' or '.join(files)} matches --filter")
    if options.variant not in (None, "name") and all(
        options.variant not in dict(each.case.parameters) for each in summaries
    ):
        raise CommandError(f"no case has the parameter {options.variant!r} of --variant")
    if options.plot:
        from . import plot

        plot.save(summaries, options.plot, options.x, options.y or "time")
    if options.format == "google-benchmark":
        printing.write(google_benchmark.text_of(summaries))
    elif options.format == "csv":
        printing.write(csv_export.text_of(summaries))
    elif options.format or not options.plot:
        variant = "variant" if options.variant is None else options.variant
        notes = list(dict.fromkeys(note for results in files.values() for note in results.notes()))
        printing.show(report_tables.document_of(summaries, variant, notes), options.format)
    return 0
