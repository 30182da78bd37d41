"""Documents kept on disk or in a bucket until their receiver acknowledges them."""
