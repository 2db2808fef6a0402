"""Why Kueue will not charge for the devices that an AppWrapper's pods claim."""

from kueue_appwrapper.api import foreign
from kueue_appwrapper.diagnosis.explain.model import Diagnosis, ExplainSnapshot
from kueue_appwrapper.diagnosis.wording import some


def claim_problem(message: str) -> Diagnosis | None:
    if classes := foreign.unmapped_classes(message):
        cause = f"Kueue has no quota for DeviceClass {classes[0]}, which its pods claim."
        advice = (
            "Correct the class's name, or ask your admin to list it under "
            "resources.deviceClassMappings in Kueue's config."
        )
        return Diagnosis("DeviceClassUnmapped", cause, message, advice)
    if foreign.refuses_a_claim(message):
        advice = (
            "Kueue needs its support for DRA turned on, and a ResourceClaimTemplate that asks for "
            "an exact count of devices that exist."
        )
        return Diagnosis("ClaimRefused", "Kueue refuses a claim of its pods.", message, advice)
    return None


def how_to_ask_for_less(snapshot: ExplainSnapshot) -> str:
    if not snapshot.wants_advice:
        return ""
    # Planning is slow to import, and most diagnoses need none.
    from kueue_appwrapper.plan.claims import claims_of, wrapped_claim_templates
    from kueue_appwrapper.plan.reported import reported_plan

    plan = reported_plan(snapshot.wrapper)
    claimed = {name for pod_set in plan.pod_sets() for name in claims_of(pod_set)}
    if shared := sorted(claimed - wrapped_claim_templates(plan).keys()):
        return f" (its devices are in ResourceClaimTemplate {some(shared)})"
    return " with `rerun --cpus`, `--memory` or `--gpus`" * snapshot.wrapper.is_waiting_here
