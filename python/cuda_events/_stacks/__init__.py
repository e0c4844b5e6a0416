"""Call stacks and source lines, as the race checker and the stall finder show them."""
