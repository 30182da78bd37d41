from tests.support.warehouses import warehouse, warehouses  # noqa: F401
