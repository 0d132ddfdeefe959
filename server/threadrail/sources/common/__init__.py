"""What every source needs to turn its records into messages."""
