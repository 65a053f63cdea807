# Rscript time.R ROWS.csv EXPRESSION SECONDS
# Prints the median milliseconds that EXPRESSION takes on the columns of ROWS.csv, and then its value.
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
job <- eval(parse(text = paste("function()", arguments[2])), list2env(rows))

# Load the packages that it names first, so that only the job is timed.
named <- regmatches(arguments[2], gregexpr("\\w+(?=::)", arguments[2], perl = TRUE))[[1]]
for (package in named) suppressMessages(library(package, character.only = TRUE))

times <- c()
while (length(times) < 3 && sum(times) < 10 || sum(times) < as.numeric(arguments[3])) {
  start <- Sys.time()
  answer <- job()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat("\n", format(c(1e3 * median(times), answer), digits = 15), "\n")
