"""Text and its encodings, diffs, patches, globs, ignore files, notebooks, images, and words in messages."""
