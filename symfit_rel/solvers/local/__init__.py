"""From a start to the nearest optimum: one at a time, or many in a batch."""
