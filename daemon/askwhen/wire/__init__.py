"""Topics and bytes to events, and effects to topics and bytes."""
