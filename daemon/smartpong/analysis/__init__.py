"""From stored runs to answers: comparisons, reports and exports. It needs no daemon and no torch."""
