"""`pydrmaa-slurm explain`: show what a native specification would submit."""

import argparse
import functools

from .console import show, show_json
from .options import SPECIFICATION_HELP, add_contact, add_json

SUMMARY = "show what a native specification would submit, and where it would land"
USAGE = "[options] SPEC"
REFUSED = 1
_NO_CLUSTER = (
    "no cluster answered, so the policy saw no partitions or reservations, and Slurm 22.05 unless told otherwise"
)


def declare(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("spec", nargs="*", metavar="SPEC", help=SPECIFICATION_HELP)
    parser.add_argument("--category", metavar="NAME", help="a job category from slurm_drmaa.conf")
    parser.add_argument("--policy", metavar="FILE", help="a job_submit.lua, or FILE.py:FUNCTION, to judge the job")
    parser.add_argument("--release", metavar="YY.MM", help="the Slurm release that a Lua policy runs under")
    parser.add_argument("--lua", metavar="5.X", help="the version of Lua that this Slurm was built with")
    add_contact(parser)
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    """Print the explanation, and return REFUSED if the job could never run."""
    import shlex
    from contextlib import closing

    import attrs

    from .. import backends, config
    from ..client.explain import build_explanation, explain
    from ..errors import DrmCommunicationException, DrmsInitException
    from ..policy import Site
    from ..policy.loading import configured_policy, load_policy
    from ..template import JobTemplate

    text = shlex.join(arguments.spec)
    if len(arguments.spec) == 1:  # the whole specification, in quotes
        text = arguments.spec[0]
    template = JobTemplate(nativeSpecification=text, jobCategory=arguments.category)
    if arguments.policy is None:
        policy = configured_policy(config.load(), release=arguments.release, lua=arguments.lua)
    else:
        policy = load_policy(arguments.policy, release=arguments.release, lua=arguments.lua)
    contact = arguments.contact or backends.default_contact()
    notes: list[str] = []

    @functools.cache
    def read_site(cluster: str | None) -> Site:
        """Ask the cluster about itself. It need not answer unless --contact named it."""
        try:
            with closing(backends.connect(contact)) as backend:
                return backend.site(cluster)
        except (DrmsInitException, DrmCommunicationException):
            if arguments.contact:
                raise
        notes.append(_NO_CLUSTER)
        return Site()

    if contact.startswith("sim:"):
        explanation = explain(template, contact=contact, policy=policy)
    else:  # a real cluster is asked only if a policy wants to know about it
        explanation = build_explanation(template, policy, read_site)
    explanation = attrs.evolve(explanation, notes=(*explanation.notes, *notes))
    if arguments.json:
        show_json(explanation.as_dict())
    else:
        show(str(explanation))
    if explanation.refused:
        return REFUSED
    return 0
