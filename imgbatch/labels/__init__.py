"""Move boxes, polygons and keypoints by the plan of their image."""
