"""What modules written for Salt import. It is Brine's own, and has none of Salt's code."""
