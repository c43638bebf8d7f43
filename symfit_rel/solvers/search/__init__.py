"""From no start to the best optimum."""
