"""Which classes hold speech: `features` describe each class, `network` judges them, and `detector` joins the two."""
