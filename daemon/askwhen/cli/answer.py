"""`askwhen answer`."""

import argparse

from askwhen.cli.remote import Remote, add_remote_options
from askwhen.errors import InputError
from askwhen.text import printable

_REFUSALS = {
    "unknown_query": "no query has that id; leave the id out to list the open ones",
    "unknown_answer": "that is not one of the query's answers; leave the id out to list them",
    "late_answer": "the query is no longer open",
    "conflicting_answer": "the query has had another reply, and the first stands",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_remote_options(parser)
    parser.add_argument("id", nargs="?", metavar="ID", help="the request's id; without it, the open queries are listed")
    parser.add_argument("answer", nargs="?", metavar="ANSWER")
    parser.add_argument("--decline", action="store_true", help="close the query with no answer")
    parser.add_argument("--time", help="when you looked, if not at the time that the query is about")


def run(options: argparse.Namespace) -> None:
    remote = Remote(options)
    if options.id is None:
        _list(remote)
        return
    if options.decline == (options.answer is not None):
        raise InputError("give either an ANSWER or --decline")
    told = {"id": options.id, "answer": options.answer, "declined": options.decline, "time": options.time}
    result = remote.call("POST", "/api/answers", told)
    if result["outcome"] in _REFUSALS:
        raise InputError(f"{result['outcome']}: {_REFUSALS[result['outcome']]}")
    print(f"{result['outcome']}; the action is now {printable(result.get('action'))}")


def _list(remote: Remote) -> None:
    listed = remote.call("GET", "/api/queries?limit=1000")
    requests = listed["queries"]
    for request in requests:
        subject = f"{request['model']}/{request['entity']}"
        print(printable(f"{request['id']}  {subject}  {request['query']}: {' | '.join(request['answers'])}"))
    print(f"{listed['total']} open{', the most valuable shown' * (listed['total'] > len(requests))}.")
