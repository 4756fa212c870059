package static

const RetryAfter = retryAfter

var NoteGoing = (*Controller).noteGoing
