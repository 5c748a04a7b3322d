"""Records to rows: layouts, labels, splits, tidying and the nearest evidence."""
