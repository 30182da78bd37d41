"""Taking a listener back out of Airflow's registry."""

from typing import Any

from airflow.listeners.listener import get_listener_manager


def remove_listener(plugin_listeners: list[Any], listener: Any) -> None:
    plugin_listeners.clear()
    registry = get_listener_manager().pm
    if registry.is_registered(listener):
        registry.unregister(listener)
