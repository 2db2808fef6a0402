"""The controller that keeps PodGroups for labelled pods outside any AppWrapper."""
