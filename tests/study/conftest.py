from ..stand_in import server

__all__ = ["server"]
