"""What a person asks for: mute, versions, teach, add, why, test, doctor, replay and connect."""
