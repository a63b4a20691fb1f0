"""`askwhen forget`."""

import argparse

from askwhen.cli.remote import Remote, add_remote_options, subject_path
from askwhen.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add_remote_options(parser)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("entity", nargs="?", metavar="ENTITY")
    parser.add_argument(
        "--learned", action="store_true", help="reset only what answers have taught; with no ENTITY, for all"
    )


def run(options: argparse.Namespace) -> None:
    if options.entity is None and not options.learned:
        raise InputError("name the ENTITY to erase, or give --learned to reset what the model has learned")
    Remote(options).call(
        "DELETE", subject_path("learned" if options.learned else "entities", options.model, options.entity)
    )
    print("What was learned is reset." if options.learned else "The entity is erased, with its audit log.")
