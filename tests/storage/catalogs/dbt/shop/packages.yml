packages:
  - local: vendor/ads
