"""`--gpus` asks for what the queue offers."""

import pytest

from kueue_appwrapper.k8s.devices import devices_in
from kueue_appwrapper.k8s.gpus import offered_gpus
from kueue_appwrapper.wrap.flags import OptionError
from kueue_appwrapper.wrap.submission import Script, Submission, prepare
from tests.builders import job, template, wrapper
from tests.commands import run
from tests.e2e.wrappers.devices import claiming, gpus

NVIDIA, AMD, CLASS = "nvidia.com/gpu", "amd.com/gpu", "gpu.nvidia.com"
CLASSES = ["dra.net", "mig.nvidia.com", "vfio.gpu.nvidia.com", CLASS, "h100"]
OFFERS = {
    "a vendor's resource": (["cpu", "vpc.amazonaws.com/efa", AMD], None, AMD),
    "before a class": (["a.b/gpu", NVIDIA], {CLASS: "a.b/gpu"}, NVIDIA),
    "the class behind a resource": (["cards"], {CLASS: "cards"}, CLASS),
    "even behind a vendor's": ([NVIDIA], {CLASS: NVIDIA}, CLASS),
    "an admin's own class": (["whole-gpus"], {"h100": "whole-gpus"}, "h100"),
    "the usual class, if Kueue's config is hidden": (["a.b/gpu"], None, CLASS),
    "whatever its resource is called": (["cpu", "cards"], None, CLASS),
    "but not where there is none": (["cpu", "ephemeral-storage"], None, None),
    "an unknown vendor's, if it is no class's": (["a.b/gpu"], {}, "a.b/gpu"),
    "no network device": (["nics"], {"dra.net": "nics"}, None),
    "no MIG slice": (["mig-gpus"], {"mig.nvidia.com": "mig-gpus"}, None),
}


@pytest.mark.parametrize(("covered", "mapped", "want"), OFFERS.values(), ids=OFFERS)
def test_a_queue_offers(covered, mapped, want):
    assert next(iter(offered_gpus(covered, CLASSES, mapped)), None) == want


def components(offered, **options):
    given = Submission(image="busybox", name="w", gpus=2, offered_gpus=offered, **options)
    made = prepare(given, "team", Script())
    return [[c["template"] for c in each["spec"]["components"]] for each in made.wrappers]


def limits(manifest):
    return manifest["spec"]["template"]["spec"]["containers"][0]["resources"].get("limits")


@pytest.mark.parametrize(("offered", "want"), [([AMD], AMD), ([AMD, NVIDIA], NVIDIA), ([], NVIDIA)])
def test_a_manifest_keeps_its_vendor_unless_the_queue_lacks_it(offered, want):
    [[made]] = components(offered, manifests=[job(pods=template(gpus=8))])
    assert limits(made) == {want: "2"}


@pytest.mark.parametrize("what", [{"command": ["true"]}, {"manifests": [job()]}])
def test_each_element_of_an_array_has_its_own_template(what):
    elements = components([CLASS], array="0-1", **what)
    for name, (made, claimed) in zip(("w-0-gpus", "w-1-gpus"), elements, strict=True):
        (claim,) = made["spec"]["template"]["spec"]["resourceClaims"]
        assert claim["resourceClaimTemplateName"] == claimed["metadata"]["name"] == name
        assert (devices_in(claimed), limits(made)) == ({CLASS: 2}, None)


def test_a_wrapped_templates_count_is_changed():
    [[made, claimed]] = components([NVIDIA], manifests=[job(pods=claiming()), gpus(8)])
    assert (devices_in(claimed), limits(made)) == ({CLASS: 2}, None)


def test_a_shared_template_is_not_changed():
    with pytest.raises(OptionError, match="ResourceClaimTemplate gpus"):
        components([CLASS], manifests=[job(pods=claiming())])


def test_render_counts_a_wrapped_template_and_names_another():
    pods = claiming(templates=["gpus", "nics"])
    lines = run("render", "-", stdin=wrapper("w", job(pods=pods, parallelism=2), gpus(2))).out
    assert lines.splitlines()[3].split() == ["TOTAL", "2", "2", "0", "4"]
    assert "claims ResourceClaimTemplate nics is also charged" in lines
