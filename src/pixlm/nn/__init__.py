"""What all networks share: base classes, packed attention, devices and weight files."""
