"""When things are due: a schedule's slots, their deadlines, and the slot that a run serves."""
