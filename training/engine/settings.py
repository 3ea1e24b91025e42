"""The base of every table in a recipe."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from feint.core.errors import FeintError, suggest
from feint.data.budget import parse_eps


def _as_on_the_command_line(eps: Any) -> int:
    try:
        return parse_eps(eps)
    except FeintError as error:
        raise ValueError(error) from None


Eps = Annotated[int, BeforeValidator(_as_on_the_command_line), Field(ge=1)]
Probability = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        """Refuse unknown keys, and read `false` as leaving out an optional setting, since TOML has no null."""
        if not isinstance(table, dict):
            return table
        for key in table:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; {suggest(key, cls.model_fields)}")
        return {k: v for k, v in table.items() if v is not False or cls.model_fields[k].default is not None}
