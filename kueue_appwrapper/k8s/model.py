"""The base of our pydantic models."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, WithJsonSchema
from pydantic.alias_generators import to_camel

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.numbers import INT32_MAX

Int32 = Annotated[
    int,
    Field(ge=-INT32_MAX - 1, le=INT32_MAX),
    # A count that has outgrown its field must not make the API server refuse the whole status.
    PlainSerializer(lambda number: max(-INT32_MAX - 1, min(number, INT32_MAX))),
    WithJsonSchema({"format": "int32", "type": "integer"}),
]
Timestamp = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class Model(BaseModel):
    # Building validators on first use keeps the command line quick to start.
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        defer_build=True,
        # By default pydantic keeps 16,000 values, such as UIDs, long after their objects are gone.
        cache_strings="keys",
    )

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def dump(self) -> Manifest:
        return self.model_dump(mode="json", exclude_none=True)
