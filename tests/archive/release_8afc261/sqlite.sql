BEGIN TRANSACTION;
CREATE TABLE posts (
	"key" TEXT NOT NULL, 
	event TEXT, 
	created_at DATETIME, 
	story TEXT NOT NULL, 
	intent TEXT NOT NULL, 
	type TEXT NOT NULL, 
	priority DOUBLE, 
	actionable BOOLEAN NOT NULL, 
	review BOOLEAN NOT NULL, 
	model TEXT NOT NULL, 
	text TEXT NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "posts" VALUES('x:2','ostrelFlood','2020-02-17T05:02:00.000000+00:00','e6276725e75a537a','Request','SearchAndRescue',0.9952,1,0,'trecis@27d75e8f','three of us trapped on the barn roof, water rising, please send a boat','{"key":"x:2","source":"x","id":"2","event":"ostrelFlood","created_at":"2020-02-17T05:02:00Z","edited_at":null,"replaces":[],"author":"sim_user8","author_id":"8","url":"https://x.com/sim_user8/status/2","lang":null,"lon":null,"lat":null,"place":null,"repost_of":"1","story":"e6276725e75a537a","text":"three of us trapped on the barn roof, water rising, please send a boat","clean_text":"three of us trapped on the barn roof, water rising, please send a boat","intent":"Request","type":"SearchAndRescue","intents":["Request","Report"],"types":["SearchAndRescue","Location","FirstPartyObservation"],"scores":{"Donations":0.0,"MovePeople":0.0006,"Volunteer":0.0001,"Advice":0.0014,"ContextualInformation":0.022,"Discussion":0.0316,"Irrelevant":0.0229,"Sentiment":0.0329,"CleanUp":0.0,"EmergingThreats":0.0961,"Factoid":0.0879,"FirstPartyObservation":0.4781,"Hashtags":0.0802,"Location":0.6257,"MultimediaShare":0.0261,"News":0.0509,"NewSubEvent":0.019,"Official":0.0017,"OriginalEvent":0.0205,"ServiceAvailable":0.0009,"ThirdPartyObservation":0.1024,"Weather":0.0014,"GoodsServices":0.001,"InformationWanted":0.0007,"SearchAndRescue":0.9805},"priority":0.9952,"actionable":true,"review":false,"evidence":null,"model":"trecis@27d75e8f"}');
INSERT INTO "posts" VALUES('x:5','ostrelFlood','2020-02-17T05:05:00.000000+00:00','e67e45b0bb68c0b6','Report','ServiceAvailable',0.5805,1,0,'trecis@27d75e8f','shelter open at the school hall','{"key":"x:5","source":"x","id":"5","event":"ostrelFlood","created_at":"2020-02-17T05:05:00Z","edited_at":null,"replaces":[],"author":"sim_user8","author_id":"8","url":"https://x.com/sim_user8/status/5","lang":null,"lon":-31.4,"lat":44.2,"place":"Ostrel","repost_of":null,"story":"e67e45b0bb68c0b6","text":"shelter open at the school hall","clean_text":"shelter open at the school hall","intent":"Report","type":"ServiceAvailable","intents":["Report"],"types":["ServiceAvailable","Location","FirstPartyObservation"],"scores":{"Donations":0.009,"MovePeople":0.0194,"Volunteer":0.0146,"Advice":0.0681,"ContextualInformation":0.0326,"Discussion":0.0374,"Irrelevant":0.1878,"Sentiment":0.0025,"CleanUp":0.0005,"EmergingThreats":0.0459,"Factoid":0.0832,"FirstPartyObservation":0.1126,"Hashtags":0.1031,"Location":0.568,"MultimediaShare":0.047,"News":0.0822,"NewSubEvent":0.02,"Official":0.0149,"OriginalEvent":0.0103,"ServiceAvailable":0.5772,"ThirdPartyObservation":0.0622,"Weather":0.0002,"GoodsServices":0.0137,"InformationWanted":0.004,"SearchAndRescue":0.007},"priority":0.5805,"actionable":true,"review":false,"evidence":null,"model":"trecis@27d75e8f"}');
INSERT INTO "posts" VALUES('x:6','ostrelFlood','2020-02-17T05:06:00.000000+00:00','9addb7c8d1834daa','Other','Irrelevant',0.3051,0,1,'trecis@27d75e8f','川が氾濫しています。助けてください','{"key":"x:6","source":"x","id":"6","event":"ostrelFlood","created_at":"2020-02-17T05:06:00Z","edited_at":null,"replaces":[],"author":"sim_user7","author_id":"7","url":"https://x.com/sim_user7/status/6","lang":"ja","lon":null,"lat":null,"place":null,"repost_of":null,"story":"9addb7c8d1834daa","text":"川が氾濫しています。助けてください","clean_text":"川が氾濫しています。助けてください","intent":"Other","type":"Irrelevant","intents":["Other"],"types":["Irrelevant","Sentiment","Discussion"],"scores":{"Donations":0.0056,"MovePeople":0.0072,"Volunteer":0.0024,"Advice":0.0118,"ContextualInformation":0.033,"Discussion":0.0741,"Irrelevant":0.4541,"Sentiment":0.2914,"CleanUp":0.0015,"EmergingThreats":0.0163,"Factoid":0.1036,"FirstPartyObservation":0.0767,"Hashtags":0.2565,"Location":0.0429,"MultimediaShare":0.1525,"News":0.0352,"NewSubEvent":0.013,"Official":0.0135,"OriginalEvent":0.1288,"ServiceAvailable":0.0169,"ThirdPartyObservation":0.0985,"Weather":0.0056,"GoodsServices":0.0031,"InformationWanted":0.0013,"SearchAndRescue":0.008},"priority":0.3051,"actionable":false,"review":true,"evidence":null,"model":"trecis@27d75e8f"}');
INSERT INTO "posts" VALUES('text:undated:2db971226a5e33ee','ostrelFlood',NULL,'2db971226a5e33ee','Report','Location',0.6439,1,0,'trecis@27d75e8f','sandbags needed at the mill','{"key":"text:undated:2db971226a5e33ee","source":"text","id":"undated","event":"ostrelFlood","created_at":null,"edited_at":null,"replaces":[],"author":null,"author_id":null,"url":null,"lang":null,"lon":null,"lat":null,"place":null,"repost_of":null,"story":"2db971226a5e33ee","text":"sandbags needed at the mill","clean_text":"sandbags needed at the mill","intent":"Report","type":"Location","intents":["Report","Request"],"types":["Location","GoodsServices","FirstPartyObservation"],"scores":{"Donations":0.0176,"MovePeople":0.0054,"Volunteer":0.0262,"Advice":0.061,"ContextualInformation":0.034,"Discussion":0.0438,"Irrelevant":0.0797,"Sentiment":0.0115,"CleanUp":0.0077,"EmergingThreats":0.0735,"Factoid":0.1788,"FirstPartyObservation":0.0894,"Hashtags":0.1236,"Location":0.6777,"MultimediaShare":0.0517,"News":0.0666,"NewSubEvent":0.0208,"Official":0.0131,"OriginalEvent":0.0231,"ServiceAvailable":0.1242,"ThirdPartyObservation":0.0959,"Weather":0.004,"GoodsServices":0.5431,"InformationWanted":0.0046,"SearchAndRescue":0.0014},"priority":0.6439,"actionable":true,"review":false,"evidence":null,"model":"trecis@27d75e8f"}');
INSERT INTO "posts" VALUES('x:4','ostrelFlood','2020-02-17T05:04:00.000000+00:00','a6ba3a0b900b1488','Report','Location',0.4365,1,0,'trecis@27d75e8f','the café by the bridge is flooded 🌊 it''s "closed" \ 100%','{"key":"x:4","source":"x","id":"4","event":"ostrelFlood","created_at":"2020-02-17T05:04:00Z","edited_at":null,"replaces":[],"author":"sim_user7","author_id":"7","url":"https://x.com/sim_user7/status/4","lang":null,"lon":null,"lat":null,"place":null,"repost_of":null,"story":"a6ba3a0b900b1488","text":"the café by the bridge is flooded 🌊 it''s \"closed\" \\ 100%","clean_text":"the café by the bridge is flooded 🌊 it''s \"closed\" \\ 100%","intent":"Report","type":"Location","intents":["Report"],"types":["Location","Factoid","FirstPartyObservation","NewSubEvent"],"scores":{"Donations":0.0005,"MovePeople":0.0047,"Volunteer":0.0002,"Advice":0.0217,"ContextualInformation":0.0341,"Discussion":0.0619,"Irrelevant":0.1907,"Sentiment":0.022,"CleanUp":0.0011,"EmergingThreats":0.1114,"Factoid":0.3331,"FirstPartyObservation":0.0851,"Hashtags":0.063,"Location":0.5269,"MultimediaShare":0.0716,"News":0.0941,"NewSubEvent":0.0501,"Official":0.0183,"OriginalEvent":0.0346,"ServiceAvailable":0.0142,"ThirdPartyObservation":0.1275,"Weather":0.0054,"GoodsServices":0.002,"InformationWanted":0.0025,"SearchAndRescue":0.002},"priority":0.4365,"actionable":true,"review":false,"evidence":null,"model":"trecis@27d75e8f"}');
INSERT INTO "posts" VALUES('mastodon:20','ostrelFlood','2020-02-17T05:20:00.000000+00:00','63c39c6d637f8ae2','Report','Location',0.5865,1,0,'trecis@27d75e8f','road open again at the ford','{"key":"mastodon:20","source":"mastodon","id":"20","event":"ostrelFlood","created_at":"2020-02-17T05:20:00Z","edited_at":"2020-02-17T05:30:00Z","replaces":[],"author":"sim_sedge@example.org","author_id":"9","url":null,"lang":null,"lon":null,"lat":null,"place":null,"repost_of":null,"story":"63c39c6d637f8ae2","text":"road open again at the ford","clean_text":"road open again at the ford","intent":"Report","type":"Location","intents":["Report"],"types":["Location","EmergingThreats","FirstPartyObservation","NewSubEvent"],"scores":{"Donations":0.0001,"MovePeople":0.0068,"Volunteer":0.0005,"Advice":0.0869,"ContextualInformation":0.0311,"Discussion":0.0516,"Irrelevant":0.213,"Sentiment":0.0035,"CleanUp":0.0052,"EmergingThreats":0.1871,"Factoid":0.0577,"FirstPartyObservation":0.1561,"Hashtags":0.0728,"Location":0.592,"MultimediaShare":0.03,"News":0.0491,"NewSubEvent":0.0556,"Official":0.0183,"OriginalEvent":0.0134,"ServiceAvailable":0.0254,"ThirdPartyObservation":0.058,"Weather":0.0006,"GoodsServices":0.002,"InformationWanted":0.0026,"SearchAndRescue":0.0016},"priority":0.5865,"actionable":true,"review":false,"evidence":null,"model":"trecis@27d75e8f"}');
INSERT INTO "posts" VALUES('x:1','ostrelFlood','2020-02-17T05:01:00.000000+00:00','e6276725e75a537a','Request','SearchAndRescue',0.9952,1,0,'trecis@27d75e8f','three of us trapped on the barn roof, water rising, please send a boat','{"key":"x:1","source":"x","id":"1","event":"ostrelFlood","created_at":"2020-02-17T05:01:00Z","edited_at":null,"replaces":[],"author":"sim_user7","author_id":"7","url":"https://x.com/sim_user7/status/1","lang":null,"lon":null,"lat":null,"place":null,"repost_of":null,"story":"e6276725e75a537a","text":"three of us trapped on the barn roof, water rising, please send a boat","clean_text":"three of us trapped on the barn roof, water rising, please send a boat","intent":"Request","type":"SearchAndRescue","intents":["Request","Report"],"types":["SearchAndRescue","Location","FirstPartyObservation"],"scores":{"Donations":0.0,"MovePeople":0.0006,"Volunteer":0.0001,"Advice":0.0014,"ContextualInformation":0.022,"Discussion":0.0316,"Irrelevant":0.0229,"Sentiment":0.0329,"CleanUp":0.0,"EmergingThreats":0.0961,"Factoid":0.0879,"FirstPartyObservation":0.4781,"Hashtags":0.0802,"Location":0.6257,"MultimediaShare":0.0261,"News":0.0509,"NewSubEvent":0.019,"Official":0.0017,"OriginalEvent":0.0205,"ServiceAvailable":0.0009,"ThirdPartyObservation":0.1024,"Weather":0.0014,"GoodsServices":0.001,"InformationWanted":0.0007,"SearchAndRescue":0.9805},"priority":0.9952,"actionable":true,"review":false,"evidence":null,"model":"trecis@27d75e8f"}');
CREATE TABLE tocsin_counts (
	span INTEGER NOT NULL, 
	type TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	event TEXT NOT NULL, 
	intents TEXT NOT NULL, 
	review BOOLEAN NOT NULL, 
	posts BIGINT NOT NULL, 
	PRIMARY KEY (span, type, at, event, intents, review)
)
 WITHOUT ROWID

;
INSERT INTO "tocsin_counts" VALUES(60,'',1581915660,'ostrelFlood','["Request","Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'',1581915720,'ostrelFlood','["Request","Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'',1581915780,'ostrelFlood','["Other"]',0,0);
INSERT INTO "tocsin_counts" VALUES(60,'',1581915840,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'',1581915900,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'',1581915960,'ostrelFlood','["Other"]',1,1);
INSERT INTO "tocsin_counts" VALUES(60,'',1581916800,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'',1799341440,'ostrelFlood','["Report","Request"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'Discussion',1581915780,'ostrelFlood','["Other"]',0,0);
INSERT INTO "tocsin_counts" VALUES(60,'Discussion',1581915960,'ostrelFlood','["Other"]',1,1);
INSERT INTO "tocsin_counts" VALUES(60,'EmergingThreats',1581916800,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'Factoid',1581915840,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'FirstPartyObservation',1581915660,'ostrelFlood','["Request","Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'FirstPartyObservation',1581915720,'ostrelFlood','["Request","Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'FirstPartyObservation',1581915840,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'FirstPartyObservation',1581915900,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'FirstPartyObservation',1581916800,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'FirstPartyObservation',1799341440,'ostrelFlood','["Report","Request"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'GoodsServices',1799341440,'ostrelFlood','["Report","Request"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'Irrelevant',1581915780,'ostrelFlood','["Other"]',0,0);
INSERT INTO "tocsin_counts" VALUES(60,'Irrelevant',1581915960,'ostrelFlood','["Other"]',1,1);
INSERT INTO "tocsin_counts" VALUES(60,'Location',1581915660,'ostrelFlood','["Request","Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'Location',1581915720,'ostrelFlood','["Request","Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'Location',1581915840,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'Location',1581915900,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'Location',1581916800,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'Location',1799341440,'ostrelFlood','["Report","Request"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'NewSubEvent',1581915840,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'NewSubEvent',1581916800,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'SearchAndRescue',1581915660,'ostrelFlood','["Request","Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'SearchAndRescue',1581915720,'ostrelFlood','["Request","Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(60,'Sentiment',1581915960,'ostrelFlood','["Other"]',1,1);
INSERT INTO "tocsin_counts" VALUES(60,'ServiceAvailable',1581915900,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(3600,'',1581915600,'ostrelFlood','["Other"]',0,0);
INSERT INTO "tocsin_counts" VALUES(3600,'',1581915600,'ostrelFlood','["Other"]',1,1);
INSERT INTO "tocsin_counts" VALUES(3600,'',1581915600,'ostrelFlood','["Report"]',0,3);
INSERT INTO "tocsin_counts" VALUES(3600,'',1581915600,'ostrelFlood','["Request","Report"]',0,2);
INSERT INTO "tocsin_counts" VALUES(3600,'',1799341200,'ostrelFlood','["Report","Request"]',0,1);
INSERT INTO "tocsin_counts" VALUES(3600,'Discussion',1581915600,'ostrelFlood','["Other"]',0,0);
INSERT INTO "tocsin_counts" VALUES(3600,'Discussion',1581915600,'ostrelFlood','["Other"]',1,1);
INSERT INTO "tocsin_counts" VALUES(3600,'EmergingThreats',1581915600,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(3600,'Factoid',1581915600,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(3600,'FirstPartyObservation',1581915600,'ostrelFlood','["Report"]',0,3);
INSERT INTO "tocsin_counts" VALUES(3600,'FirstPartyObservation',1581915600,'ostrelFlood','["Request","Report"]',0,2);
INSERT INTO "tocsin_counts" VALUES(3600,'FirstPartyObservation',1799341200,'ostrelFlood','["Report","Request"]',0,1);
INSERT INTO "tocsin_counts" VALUES(3600,'GoodsServices',1799341200,'ostrelFlood','["Report","Request"]',0,1);
INSERT INTO "tocsin_counts" VALUES(3600,'Irrelevant',1581915600,'ostrelFlood','["Other"]',0,0);
INSERT INTO "tocsin_counts" VALUES(3600,'Irrelevant',1581915600,'ostrelFlood','["Other"]',1,1);
INSERT INTO "tocsin_counts" VALUES(3600,'Location',1581915600,'ostrelFlood','["Report"]',0,3);
INSERT INTO "tocsin_counts" VALUES(3600,'Location',1581915600,'ostrelFlood','["Request","Report"]',0,2);
INSERT INTO "tocsin_counts" VALUES(3600,'Location',1799341200,'ostrelFlood','["Report","Request"]',0,1);
INSERT INTO "tocsin_counts" VALUES(3600,'NewSubEvent',1581915600,'ostrelFlood','["Report"]',0,2);
INSERT INTO "tocsin_counts" VALUES(3600,'SearchAndRescue',1581915600,'ostrelFlood','["Request","Report"]',0,2);
INSERT INTO "tocsin_counts" VALUES(3600,'Sentiment',1581915600,'ostrelFlood','["Other"]',1,1);
INSERT INTO "tocsin_counts" VALUES(3600,'ServiceAvailable',1581915600,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(1073741824,'',1073741824,'ostrelFlood','["Other"]',0,0);
INSERT INTO "tocsin_counts" VALUES(1073741824,'',1073741824,'ostrelFlood','["Other"]',1,1);
INSERT INTO "tocsin_counts" VALUES(1073741824,'',1073741824,'ostrelFlood','["Report","Request"]',0,1);
INSERT INTO "tocsin_counts" VALUES(1073741824,'',1073741824,'ostrelFlood','["Report"]',0,3);
INSERT INTO "tocsin_counts" VALUES(1073741824,'',1073741824,'ostrelFlood','["Request","Report"]',0,2);
INSERT INTO "tocsin_counts" VALUES(1073741824,'Discussion',1073741824,'ostrelFlood','["Other"]',0,0);
INSERT INTO "tocsin_counts" VALUES(1073741824,'Discussion',1073741824,'ostrelFlood','["Other"]',1,1);
INSERT INTO "tocsin_counts" VALUES(1073741824,'EmergingThreats',1073741824,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(1073741824,'Factoid',1073741824,'ostrelFlood','["Report"]',0,1);
INSERT INTO "tocsin_counts" VALUES(1073741824,'FirstPartyObservation',1073741824,'ostrelFlood','["Report","Request"]',0,1);
INSERT INTO "tocsin_counts" VALUES(1073741824,'FirstPartyObservation',1073741824,'ostrelFlood','["Report"]',0,3);
INSERT INTO "tocsin_counts" VALUES(1073741824,'FirstPartyObservation',1073741824,'ostrelFlood','["Request","Report"]',0,2);
INSERT INTO "tocsin_counts" VALUES(1073741824,'GoodsServices',1073741824,'ostrelFlood','["Report","Request"]',0,1);
INSERT INTO "tocsin_counts" VALUES(1073741824,'Irrelevant',1073741824,'ostrelFlood','["Other"]',0,0);
INSERT INTO "tocsin_counts" VALUES(1073741824,'Irrelevant',1073741824,'ostrelFlood','["Other"]',1,1);
INSERT INTO "tocsin_counts" VALUES(1073741824,'Location',1073741824,'ostrelFlood','["Report","Request"]',0,1);
INSERT INTO "tocsin_counts" VALUES(1073741824,'Location',1073741824,'ostrelFlood','["Report"]',0,3);
INSERT INTO "tocsin_counts" VALUES(1073741824,'Location',1073741824,'ostrelFlood','["Request","Report"]',0,2);
INSERT INTO "tocsin_counts" VALUES(1073741824,'NewSubEvent',1073741824,'ostrelFlood','["Report"]',0,2);
INSERT INTO "tocsin_counts" VALUES(1073741824,'SearchAndRescue',1073741824,'ostrelFlood','["Request","Report"]',0,2);
INSERT INTO "tocsin_counts" VALUES(1073741824,'Sentiment',1073741824,'ostrelFlood','["Other"]',1,1);
INSERT INTO "tocsin_counts" VALUES(1073741824,'ServiceAvailable',1073741824,'ostrelFlood','["Report"]',0,1);
CREATE TABLE tocsin_dead (
	seq INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "tocsin_dead" VALUES(1,'24c09d2f13ce80da','{"reason":"bad_json","detail":"the record is not valid JSON: expecting property name enclosed in double quotes at character 2","position":"stdin:9","raw":"{broken","truncated":false,"raw_encoding":"utf-8"}');
CREATE TABLE tocsin_deletions (
	"key" TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	carried TEXT NOT NULL, 
	PRIMARY KEY ("key", cause)
);
INSERT INTO "tocsin_deletions" VALUES('x:3','x:3','');
CREATE TABLE tocsin_entries (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	"key" TEXT NOT NULL, 
	archived_at BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	version DOUBLE NOT NULL, 
	origin TEXT, 
	options TEXT NOT NULL, 
	carried TEXT NOT NULL, 
	original TEXT, 
	located_author TEXT, 
	urgency DOUBLE NOT NULL, 
	event TEXT NOT NULL, 
	intents TEXT NOT NULL, 
	types TEXT NOT NULL, 
	review BOOLEAN NOT NULL, 
	story TEXT NOT NULL, 
	words TEXT NOT NULL
);
INSERT INTO "tocsin_entries" VALUES(2,'x:2',1799341498,1581915720,0.0,NULL,'','','x:1',NULL,0.9952,'ostrelFlood','["Request","Report"]','["FirstPartyObservation","Location","SearchAndRescue"]',0,'e6276725e75a537a','three of us trapped on the barn roof, water rising, please send a boat @sim_user8 ');
INSERT INTO "tocsin_entries" VALUES(5,'x:5',1799341498,1581915900,0.0,NULL,'','',NULL,'x:8',0.5805,'ostrelFlood','["Report"]','["FirstPartyObservation","Location","ServiceAvailable"]',0,'e67e45b0bb68c0b6','shelter open at the school hall @sim_user8 ostrel');
INSERT INTO "tocsin_entries" VALUES(6,'x:6',1799341498,1581915960,0.0,NULL,'','',NULL,NULL,0.3051,'ostrelFlood','["Other"]','["Discussion","Irrelevant","Sentiment"]',1,'9addb7c8d1834daa','川が氾濫しています。助けてください @sim_user7 ');
INSERT INTO "tocsin_entries" VALUES(8,'text:undated:2db971226a5e33ee',1799341498,1799341498,0.0,NULL,'','',NULL,NULL,0.6439,'ostrelFlood','["Report","Request"]','["FirstPartyObservation","GoodsServices","Location"]',0,'2db971226a5e33ee','sandbags needed at the mill @ ');
INSERT INTO "tocsin_entries" VALUES(9,'x:4',1799341499,1581915840,0.0,NULL,'','',NULL,NULL,0.4365,'ostrelFlood','["Report"]','["Factoid","FirstPartyObservation","Location","NewSubEvent"]',0,'a6ba3a0b900b1488','the cafe by the bridge is flooded 🌊 it''s "closed" \ 100% @sim_user7 ');
INSERT INTO "tocsin_entries" VALUES(10,'mastodon:20',1799341499,1581916800,1581917400.0,NULL,'','',NULL,NULL,0.5865,'ostrelFlood','["Report"]','["EmergingThreats","FirstPartyObservation","Location","NewSubEvent"]',0,'63c39c6d637f8ae2','road open again at the ford @sim_sedge@example.org ');
INSERT INTO "tocsin_entries" VALUES(11,'x:1',1799341501,1581915660,0.0,'tocsin.raw[0]@0','','actionable report request',NULL,NULL,0.9952,'ostrelFlood','["Request","Report"]','["FirstPartyObservation","Location","SearchAndRescue"]',0,'e6276725e75a537a','three of us trapped on the barn roof, water rising, please send a boat @sim_user7 ');
CREATE TABLE tocsin_scrubs (
	author TEXT NOT NULL, 
	up_to_id TEXT NOT NULL, 
	PRIMARY KEY (author, up_to_id)
);
INSERT INTO "tocsin_scrubs" VALUES('x:7','9');
CREATE TABLE tocsin_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT tocsin_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "tocsin_version" VALUES('0001');
CREATE UNIQUE INDEX tocsin_entries_key ON tocsin_entries ("key");
CREATE INDEX tocsin_entries_located_author ON tocsin_entries (located_author) WHERE located_author IS NOT NULL;
CREATE INDEX tocsin_entries_original ON tocsin_entries (original) WHERE original IS NOT NULL;
CREATE INDEX tocsin_entries_urgency ON tocsin_entries (urgency, at, review, event, intents, types, story);
CREATE INDEX tocsin_entries_at ON tocsin_entries (at);
CREATE INDEX tocsin_entries_story ON tocsin_entries (story, at);
CREATE INDEX tocsin_deletions_cause ON tocsin_deletions (cause);
CREATE UNIQUE INDEX tocsin_dead_digest ON tocsin_dead (digest);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('tocsin_entries',11);
COMMIT;
