"""The engine's time limit. Its code lies in `theory`, where loading a user's file needs it too."""

from ibverify.theory.deadline import OutOfTime, deadline

__all__ = ["OutOfTime", "deadline"]
