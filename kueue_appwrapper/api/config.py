"""The operator's config: upstream's keys, unchanged, and the keys that we add."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from kueue_appwrapper.api.annotations import CONFIG_KEYS
from kueue_appwrapper.k8s import paths, times, waitfor
from kueue_appwrapper.k8s.model import Model
from kueue_appwrapper.k8s.text import nearest
from kueue_appwrapper.k8s.times import MAX_NANOSECONDS, format_duration, parse_duration

MINUTE, HOUR = 60.0, 3600.0


def _seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("expected a duration such as 90s, or a number of nanoseconds")
    if not (isinstance(value, str) or abs(value) <= MAX_NANOSECONDS):
        raise ValueError("expected a duration of at most 292 years")
    seconds = parse_duration(value) if isinstance(value, str) else value / 10**9
    if not seconds >= 0:
        raise ValueError("expected a duration that is not negative")
    return seconds


def _checked(parse: Any) -> AfterValidator:
    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


Duration = Annotated[
    float,
    BeforeValidator(_seconds),
    PlainSerializer(format_duration),
    WithJsonSchema({"type": ["string", "integer"], "minimum": 0, "pattern": times.PATTERN}),
]
Path = Annotated[
    str, _checked(paths.parse_path), WithJsonSchema({"type": "string", "pattern": paths.PATTERN})
]
WaitForText = Annotated[
    str,
    _checked(waitfor.parse_wait_for),
    WithJsonSchema({"type": "string", "pattern": waitfor.PATTERN}),
]

NOT_ABOVE = (
    ("admissionGracePeriod", "gracePeriodCeiling"),
    ("warmupGracePeriod", "gracePeriodCeiling"),
    ("failureGracePeriod", "gracePeriodCeiling"),
    ("resetPause", "gracePeriodCeiling"),
    ("deletionGracePeriod", "gracePeriodCeiling"),
    ("admissionGracePeriod", "warmupGracePeriod"),
)
"""Pairs of keys in `faultTolerance`, of which the first may not be above the second."""


class FaultTolerance(Model):
    admission_grace_period: Duration = Field(MINUTE, description="How long a pod may be missing.")
    warmup_grace_period: Duration = Field(
        5 * MINUTE, description="How long a pod may stay Pending."
    )
    failure_grace_period: Duration = Field(
        MINUTE, description="How long a failed pod or node is tolerated."
    )
    reset_pause: Duration = Field(90.0, description="The time from a failure to its retry.")
    retry_limit: int = Field(3, ge=0, description="How many retries are made.")
    deletion_grace_period: Duration = Field(
        10 * MINUTE,
        description="How long before deletion is forced, unless the pod asks for longer.",
    )
    grace_period_ceiling: Duration = Field(
        24 * HOUR, description="The longest grace period that an annotation or a pod can set."
    )
    success_ttl_ceiling: Duration = Field(
        168 * HOUR,
        alias="successTTLCeiling",
        description="How long components stay after success, at most.",
    )
    dead_node_deletion_grace_period: Duration = Field(
        30.0, description="How long to wait before force-deleting the pods on a dead node."
    )
    deactivation_grace_period: Duration = Field(
        30.0, description="The longest that a pod gets to stop once Kueue has taken its quota away."
    )
    pod_failure_policy: Literal["component", "reset"] = Field(
        "component", description="Whether a failed pod is left to its controller or causes a reset."
    )
    monitor_components: bool = Field(
        True, description="Whether a deleted component fails its AppWrapper."
    )
    delete_after_success: Duration | None = Field(
        None, description="Delete an AppWrapper this long after it succeeds."
    )
    delete_after_failure: Duration | None = Field(
        None, description="Delete an AppWrapper this long after it fails."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = keys_of(self)
        problems = [
            f"{lower} ({format_duration(given[lower])}) is above "
            f"{upper} ({format_duration(given[upper])})"
            for lower, upper in NOT_ABOVE
            if given[lower] > given[upper]
        ]
        if self.success_ttl_ceiling <= 0:
            problems.append("successTTLCeiling must be above 0")
        if problems:
            raise ValueError("; ".join(problems))
        return self


class ResourceTaint(Model):
    key: str
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


def _gpu_taints() -> dict[str, list[ResourceTaint]]:
    key = "autopilot.ibm.com/gpuhealth"
    return {
        "nvidia.com/gpu": [
            ResourceTaint(key=key, value="WARN", effect="PreferNoSchedule"),
            ResourceTaint(key=key, value="TESTING", effect="NoSchedule"),
            ResourceTaint(key=key, value="EVICT", effect="NoExecute"),
        ]
    }


class Autopilot(Model):
    inject_anti_affinities: bool = Field(True, description="Keep pods off unhealthy nodes.")
    monitor_nodes: bool = Field(True, description="Move AppWrappers off NoExecute nodes.")
    prefer_no_schedule_weight: int = Field(
        50, ge=1, le=100, description="The weight of the preference against unhealthy nodes."
    )
    resource_taints: dict[str, list[ResourceTaint]] = Field(
        default_factory=_gpu_taints, description="The node labels that mark a resource unhealthy."
    )

    @field_validator("resource_taints")
    @classmethod
    def _over_defaults(
        cls, given: dict[str, list[ResourceTaint]]
    ) -> dict[str, list[ResourceTaint]]:
        return _gpu_taints() | given


class DescribedPodSet(Model):
    path: Path
    replicas_path: Path | None = None


class DescribedKind(Model):
    api_version: str
    kind: str
    pod_sets: list[DescribedPodSet] = []
    success_condition: WaitForText | None = None
    failure_condition: WaitForText | None = None


class Gangs(Model):
    default: str = Field("none", description="The gang scheduler if an AppWrapper names none.")
    scheduler_names: dict[str, str] = Field(
        {}, description="The `schedulerName` of each gang scheduler, where it is not the usual one."
    )
    allowed_queues: dict[str, list[str]] = Field(
        {},
        description="The Volcano or KAI queues that each namespace may use, its default first. "
        "`*` stands for all other namespaces.",
    )


class Limits(Model):
    retry_limit: int | None = Field(None, ge=0, description="The most retries.")
    retry_pause: Duration | None = Field(None, description="The longest pause before a retry.")
    termination_grace_period: Duration | None = Field(
        None, description="The longest that a pod gets to stop."
    )
    delete_after_success: Duration | None = Field(
        None, description="The longest that an AppWrapper is kept after it succeeds."
    )
    delete_after_failure: Duration | None = Field(
        None, description="The same after it fails, or after a limit of Kueue's has stopped it."
    )
    priority_classes: dict[str, list[str]] = Field(
        {},
        description="The priority classes that each namespace may name. "
        "`*` stands for all other namespaces.",
    )


class AppWrapperConfig(Model):
    user_rbac_admission_check: bool = Field(
        True,
        alias="userRBACAdmissionCheck",
        description="Refuse components that their author may not create.",
    )
    scheduler_name: str = Field("", description="The scheduler of pod templates that name none.")
    default_queue_name: str = Field("", description="The LocalQueue if an AppWrapper names none.")
    reclaim: Literal["auto", "true", "false"] = Field(
        "auto",
        description="Whether finished pods give their quota back.",
        json_schema_extra={
            "type": ["string", "boolean"],
            "enum": ["auto", "true", "false", True, False],
        },
    )
    gpu_resources: dict[str, Annotated[float, Field(ge=0, le=1024)]] = Field(
        {},
        description="How many GPUs a unit of a resource counts as, by its name or a pattern with "
        "`*`. The usual vendors' names are known.",
    )
    strict_kinds: bool = Field(
        False, description="Refuse unknown and uncountable kinds, and wrong declared counts."
    )
    allowed_role_kinds: list[Literal["Role", "RoleBinding"]] = Field(
        [], description="RBAC kinds that may be wrapped. They can pass the operator's rights on."
    )
    kinds: list[DescribedKind] = Field([], description="Kinds that the admin describes.")
    pod_group: Gangs = Field(default_factory=Gangs)
    fault_tolerance: FaultTolerance = Field(default_factory=FaultTolerance)
    limits: Limits = Field(default_factory=Limits)
    autopilot: Autopilot = Field(default_factory=Autopilot)

    @field_validator("reclaim", mode="before")
    @classmethod
    def _unquoted(cls, value: object) -> object:
        return str(value).lower() if isinstance(value, bool) else value


class Kueue(Model):
    mode: Literal["auto", "external", "builtin"] = Field(
        "auto", description="Whether the operator or Kueue's own integration creates Workloads."
    )
    namespace: str = Field(
        "kueue-system", description="Where Kueue's ConfigMap is. By default it is searched for."
    )
    config_map: str = Field("kueue-manager-config", description="The name of Kueue's ConfigMap.")


class Metrics(Model):
    bind_address: str = Field(":8443", description="The metrics address. `0` turns metrics off.")


class Health(Model):
    bind_address: str = Field(":8081", description="Where the probes are served.")


class ControllerManager(Model):
    metrics: Metrics = Field(default_factory=Metrics)
    health: Health = Field(default_factory=Health)
    leader_election: bool = Field(False, description="Write only while holding the Lease.")
    enable_http2: bool = Field(
        False, alias="enableHTTP2", description="Read but unused: we serve HTTP/1.1."
    )


class CertManagement(Model):
    namespace: str = Field("", description="Where the Secret is. Empty means the operator's own.")
    certificate_dir: str = Field("", description="Read but unused: see `run --cert-dir`.")
    certificate_name: str = Field("appwrapper-ca", description="The name of our CA.")
    certificate_org: str = Field("appwrapper", description="The organization of our CA.")
    mutating_webhook_config_name: str = Field(
        "appwrapper-mutating-webhook-configuration", description="Receives our CA bundle."
    )
    validating_webhook_config_name: str = Field(
        "appwrapper-validating-webhook-configuration", description="Receives our CA bundle."
    )
    webhook_service_name: str = Field(
        "appwrapper-webhook-service", description="The Service that the certificate names."
    )
    webhook_secret_name: str = Field(
        "appwrapper-webhook-server-cert", description="The Secret that holds the certificate."
    )


class Config(Model):
    webhooks_enabled: bool = Field(True, description="Whether to serve the webhooks.")
    appwrapper: AppWrapperConfig = Field(default_factory=AppWrapperConfig)
    kueue: Kueue = Field(default_factory=Kueue)
    controller_manager: ControllerManager = Field(default_factory=ControllerManager)
    cert_management: CertManagement = Field(default_factory=CertManagement)

    def fixed_keys(self) -> dict[str, Any]:
        """Return the settings that a running operator cannot change."""
        return {key: v for key, v in keys_of(self).items() if not key.startswith("appwrapper.")}


class ConfigError(ValueError):
    """A config that cannot be used. The message has one line for each problem."""


def parse_config(document: object) -> tuple[Config, list[str]]:
    """Return the config and a warning for each unknown key. Upstream also ignores such keys."""
    given = _without_nulls({} if document is None else document)
    try:
        config = Config.model_validate(given, by_name=False, strict=True)
    except ValidationError as invalid:
        lines = (
            f"{'.'.join(map(str, e['loc'])) or 'config'}: {e['msg'].removeprefix('Value error, ')}"
            for e in invalid.errors()
        )
        raise ConfigError("\n".join(lines)) from None
    return config, list(_unknown_keys(given, config, ""))


def _without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_nulls(item) for key, item in value.items() if item is not None}


def _unknown_keys(given: Any, parsed: Any, place: str) -> Iterator[str]:
    if isinstance(parsed, list):
        for index, (item, parsed_item) in enumerate(zip(given, parsed, strict=True)):
            yield from _unknown_keys(item, parsed_item, f"{place}{index}.")
    elif isinstance(parsed, BaseModel):
        fields = {field.alias or name: name for name, field in type(parsed).model_fields.items()}
        for key, value in given.items():
            if key in fields:
                yield from _unknown_keys(value, getattr(parsed, fields[key]), f"{place}{key}.")
            else:
                hint = _hint(str(key), place, fields)
                yield f"{place}{key}: unknown key, so it has no effect{hint}"


def _hint(key: str, place: str, beside: Iterable[str]) -> str:
    """Suggest the key that was meant, by its spelling, its section or its annotation's name."""
    meant = {path.rpartition(".")[2]: path for path in keys_of(Config())}
    meant |= {a.name.removesuffix("Duration"): path for a, path in CONFIG_KEYS.items()}
    meant |= {name: place + name for name in beside}
    found = nearest(key.removesuffix("Duration"), meant, cutoff=0.8)
    return f": did you mean {meant[found].removeprefix(place)}?" if found else ""


def keys_of(section: BaseModel, place: str = "") -> dict[str, Any]:
    """Return each setting's value by its full key, such as `kueue.mode`."""
    found: dict[str, Any] = {}
    for name, field in type(section).model_fields.items():
        key, value = place + (field.alias or name), getattr(section, name)
        found |= keys_of(value, f"{key}.") if isinstance(value, BaseModel) else {key: value}
    return found


def needing_a_restart(in_use: Mapping[str, Any], config: Config) -> list[str]:
    """Return the keys whose values differ from `in_use`, the `fixed_keys` of the start."""
    return [key for key, value in config.fixed_keys().items() if in_use.get(key, value) != value]
