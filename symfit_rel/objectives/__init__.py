"""What is minimised: the errors, the losses, and a problem that joins them to rows."""
