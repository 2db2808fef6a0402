"""A queue that is named in the wrong place never lets an AppWrapper run outside quota."""

import pytest

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.api.keys import QUEUE_LABEL
from kueue_appwrapper.k8s.access import User
from kueue_appwrapper.validation.defaults import NamespaceFacts, defaults
from kueue_appwrapper.validation.validate import validate_create
from kueue_appwrapper.workload.kueue import OFFLINE
from kueue_appwrapper.wrap.build import WrapOptions, wrap
from tests.builders import component, job, template, wrapper
from tests.patches import patched
from tests.unit.situations import settled, waiting

NAMED, CONFIG = {QUEUE_LABEL: "gpus"}, AppWrapperConfig()
OBJECTS = {
    "metadata.labels": job() | {"metadata": {"name": "x", "labels": NAMED}},
    "metadata.annotations": job() | {"metadata": {"name": "x", "annotations": NAMED}},
    "spec.template.metadata.labels": job(pods=template(labels=NAMED)),
    "spec.template.metadata.annotations": job(pods=template(annotations=NAMED)),
}
COMPONENTS = {f"template.{place}": each for place, each in OBJECTS.items()}
COMPONENTS["annotations"] = component(job()) | {"annotations": NAMED}


def refused(findings):
    return [each.field for each in errors_in(findings) if "move this" in each.message]


def defaulted(manifest):
    return defaults(manifest, User("ann"), CONFIG, OFFLINE, NamespaceFacts({}, True))


@pytest.mark.parametrize("place", COMPONENTS)
def test_a_queue_on_a_component_alone_is_refused_also_beside_a_default_queue(place):
    manifest = wrapper("w", COMPONENTS[place], queue=None)
    want = [f"spec.components[0].{place}[{QUEUE_LABEL}]"]

    assert refused(validate_create(manifest, CONFIG, OFFLINE).findings) == want
    assert refused(defaulted(manifest).findings) == want
    assert settled(waiting(manifest)).status.reason("QuotaReserved") == "InvalidSpec"


@pytest.mark.parametrize("place", COMPONENTS)
def test_it_is_allowed_beside_the_appwrappers_own(place):
    manifest = wrapper("w", COMPONENTS[place])
    assert validate_create(manifest, CONFIG, OFFLINE).findings == ()
    assert defaulted(manifest).allowed


@pytest.mark.parametrize("place", OBJECTS)
def test_wrap_moves_it_to_the_appwrapper(place):
    wrapped = wrap([OBJECTS[place]], WrapOptions(), CONFIG, OFFLINE)

    assert (wrapped.manifest["metadata"]["labels"], wrapped.findings) == (NAMED, ())
    assert QUEUE_LABEL not in str(wrapped.manifest["spec"])


def test_an_annotation_becomes_the_label_with_or_without_the_webhook():
    manifest = wrapper("w", queue=None)
    manifest["metadata"]["annotations"] |= NAMED

    by_webhook = patched(manifest, defaulted(manifest).patch)
    [by_operator] = settled(waiting(manifest)).writes

    assert (by_webhook["metadata"]["labels"][QUEUE_LABEL], by_webhook["spec"]["suspend"]) == (
        "gpus",
        True,
    )
    assert by_operator.patch[-1]["value"] == NAMED
