# Copy to .github/workflows/. It expects pairs in recordings/noisy and recordings/clean (see denoise mix),
# and a repository variable DENOISE_GIT_URL that says where denoise is cloned from.
name: speech quality
on: [push, pull_request]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: pip install "git+$DENOISE_GIT_URL"
        env:
          DENOISE_GIT_URL: ${{ vars.DENOISE_GIT_URL }}
      - run: denoise enhance recordings/noisy -o enhanced
      - run: denoise evaluate enhanced --ref recordings/clean --noisy recordings/noisy --require 'seg>=2' --require 'stoi>=0.8' --html report.html
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report
          path: report.html
