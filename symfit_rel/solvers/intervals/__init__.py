"""The refits and root finding behind intervals and inverse predictions."""
