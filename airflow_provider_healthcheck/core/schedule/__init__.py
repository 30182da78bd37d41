"""Schedules written as cron, a preset or an English sentence."""
