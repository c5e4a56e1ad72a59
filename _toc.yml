format: jb-book
root: book/index
parts:
  - caption: Findings
    chapters:
      - file: book/scorecard
      - file: book/evidence-similarity
      - file: book/evidence-feedback
  - caption: Similarity from votes
    chapters:
      - file: notebooks/dataset_analysis
      - file: notebooks/learner_comparison
      - file: notebooks/features_and_pca
      - file: notebooks/sampling
      - file: notebooks/weighting
      - file: notebooks/beyond_similarity
      - file: notebooks/timbre_studies
  - caption: Likes and dislikes
    chapters:
      - file: notebooks/stakeholders
      - file: notebooks/beyond_feedback
  - caption: Methods
    chapters:
      - file: notebooks/intervals
  - caption: In the end
    chapters:
      - file: book/conclusions
  - caption: Manual
    chapters:
      - file: book/manual/building
      - file: book/manual/checking
      - file: book/manual/own-votes
      - file: book/manual/own-ratings
      - file: book/manual/file-formats
      - file: book/manual/speed
      - file: book/manual/api
  - caption: Reference
    chapters:
      - file: book/glossary
      - file: book/deviations
      - file: book/data
      - file: book/this-build
      - file: book/cite
      - file: book/bibliography
