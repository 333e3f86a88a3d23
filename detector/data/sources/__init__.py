"""One reader a format. A reader reports what the files say; `detector.data.checks` judges it."""
