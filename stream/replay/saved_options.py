"""The model and options that an archive was last scored with: the defaults of `replay` and `rescore`."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from tocsin.archive import Archive
from tocsin.schemas.errors import TocsinError
from tocsin.stream.processor import Processor, ScoringOptions

BUNDLED_MODEL = "bundled"
_SETTING = "scoring"


class ModelNotFoundError(TocsinError):
    pass


class SavedOptions(BaseModel):
    model: str | None = BUNDLED_MODEL  # or an absolute path. None if an earlier release did not record it
    model_name: str | None = None
    sensitivity: float = 0.0
    explain: bool = False

    @classmethod
    def read(cls, archive: Archive) -> Self:
        return cls.model_validate_json(archive.get_setting(_SETTING) or "{}")

    def load_processor(
        self, model: Path | None, device: str, sensitivity: float | None, explain: bool | None
    ) -> Processor:
        """An argument that is None takes its saved value."""
        if model is None and self.model != BUNDLED_MODEL:
            if not (self.model and Path(self.model).is_dir()):
                raise ModelNotFoundError(
                    f"This archive was scored with {self.model_name}, whose directory "
                    f"{f'{self.model} is missing' if self.model else 'is not recorded'}. "
                    f"Pass --model DIR, or --model {BUNDLED_MODEL}."
                )
            model = Path(self.model)
        elif model and str(model) == BUNDLED_MODEL and not model.is_dir():
            model = None
        sensitivity = self.sensitivity if sensitivity is None else sensitivity
        explain = self.explain if explain is None else explain
        return Processor.load(ScoringOptions(model, device, sensitivity, explain))


def save_options(archive: Archive, processor: Processor) -> bool:
    """Save the options of `processor`, and return whether they score differently from the previous ones."""
    previous, options = SavedOptions.read(archive), processor.options
    current = SavedOptions(
        model=str(options.model.absolute()) if options.model else BUNDLED_MODEL,
        model_name=processor.classifier.name,
        sensitivity=options.sensitivity,
        explain=options.explain,
    )
    archive.set_setting(_SETTING, current.model_dump_json())
    return bool(previous.model_name) and current != previous.model_copy(update={"model": current.model})
